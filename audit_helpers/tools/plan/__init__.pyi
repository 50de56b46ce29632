from . import charts as charts
from . import views as views
from .handouts import write_handouts as write_handouts
from .planning import make_plan as make_plan
from .request import Request as Request
