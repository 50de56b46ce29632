from . import charts as charts
from . import views as views
from .comparison import compare_datasets as compare_datasets
from .index import read_audits as read_audits
from .index import save_comparison as save_comparison
