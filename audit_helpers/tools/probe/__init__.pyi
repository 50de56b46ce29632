from . import charts as charts
from . import views as views
from .collecting import collect as collect
from .summaries import by_level as by_level
from .summaries import compare_models as compare_models
from .summaries import pair_up as pair_up
from .summaries import preferences as preferences
from .summaries import score_replies as score_replies
