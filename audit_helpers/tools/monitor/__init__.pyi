from . import charts as charts
from . import views as views
from .review import example_review as example_review
from .review import review_history as review_history
from .review import review_log as review_log
from .status import focus_of as focus_of
from .status import status_of as status_of
from .tables import tidy_tables as tidy_tables
