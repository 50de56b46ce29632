from . import charts as charts
from . import views as views
from .audits import read_audits as read_audits
from .comparison import compare_datasets as compare_datasets
from .comparison import save_comparison as save_comparison
