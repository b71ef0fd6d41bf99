"""A fit in words, tables and symbols, for a report. Nothing here fits anything."""

from mixedbook.display.writeup.conclusions import findings as findings
from mixedbook.display.writeup.data_description import columns as columns
from mixedbook.display.writeup.data_description import groups as groups
from mixedbook.display.writeup.data_description import rows_used as rows_used
from mixedbook.display.writeup.data_description import scope as scope
from mixedbook.display.writeup.data_description import structure as structure
from mixedbook.display.writeup.doubts import calls_for_resampling as calls_for_resampling
from mixedbook.display.writeup.doubts import cautions as cautions
from mixedbook.display.writeup.doubts import outlook as outlook
from mixedbook.display.writeup.doubts import precision as precision
from mixedbook.display.writeup.doubts import robustness as robustness
from mixedbook.display.writeup.doubts import verdicts as verdicts
from mixedbook.display.writeup.effect_tables import averaging as averaging
from mixedbook.display.writeup.effect_tables import beside as beside
from mixedbook.display.writeup.effect_tables import by_case as by_case
from mixedbook.display.writeup.effect_tables import by_row as by_row
from mixedbook.display.writeup.effect_tables import effect_note as effect_note
from mixedbook.display.writeup.effect_tables import effect_table as effect_table
from mixedbook.display.writeup.effect_tables import held_fixed as held_fixed
from mixedbook.display.writeup.effect_tables import mean_name as mean_name
from mixedbook.display.writeup.effect_tables import term_table as term_table
from mixedbook.display.writeup.equations import equation as equation
from mixedbook.display.writeup.equations import notation as notation
from mixedbook.display.writeup.method_paragraph import family_name as family_name
from mixedbook.display.writeup.method_paragraph import methods as methods
from mixedbook.display.writeup.method_paragraph import model_name as model_name
from mixedbook.display.writeup.method_paragraph import (
    reference_distribution as reference_distribution,
)
from mixedbook.display.writeup.phrases import response_name as response_name
from mixedbook.display.writeup.phrases import scale as scale
from mixedbook.display.writeup.r_code import r_call as r_call
from mixedbook.display.writeup.r_code import r_differences as r_differences
from mixedbook.display.writeup.random_parts import clustering as clustering
from mixedbook.display.writeup.random_parts import interval_note as interval_note
from mixedbook.display.writeup.random_parts import interval_source as interval_source
from mixedbook.display.writeup.random_parts import rivals as rivals
from mixedbook.display.writeup.random_parts import support as support
from mixedbook.display.writeup.random_parts import variation as variation
from mixedbook.display.writeup.random_parts import without_groups as without_groups
from mixedbook.display.writeup.refusals import no_convergence as no_convergence
from mixedbook.inference.effect_sizes import overall as overall
