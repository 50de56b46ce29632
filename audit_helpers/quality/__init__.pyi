from .figures import careless_raters as careless_raters
from .figures import measure_quality as measure_quality
from .judges import audit_judges as audit_judges
from .relabel import list_to_redo as list_to_redo
