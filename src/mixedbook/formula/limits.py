"""How large a model may be. Each limit is checked before the memory is asked for."""

MAX_CHARACTERS = 50_000
MAX_NESTING = 40
MAX_TERMS = 2_000
MAX_COLUMNS = 5_000
MAX_CELLS = 500_000_000  # of one matrix: 4 GB
MAX_EFFECTS_PER_GROUP = 50
MAX_GROUPING_FACTORS = 50
MAX_DEGREE = 25
MAX_SPLINE_COLUMNS = 200
