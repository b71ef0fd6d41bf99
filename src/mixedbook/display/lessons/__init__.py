"""What the chapters on data share, so that their cells show only the statistics."""

from mixedbook.display.lessons.choices import adds_to as adds_to
from mixedbook.display.lessons.choices import complete_rows as complete_rows
from mixedbook.display.lessons.choices import droppable_terms as droppable_terms
from mixedbook.display.lessons.choices import fingerprint as fingerprint
from mixedbook.display.lessons.choices import groups_with_a_line as groups_with_a_line
from mixedbook.display.lessons.choices import leading_term as leading_term
from mixedbook.display.lessons.choices import straight_lines as straight_lines
from mixedbook.display.lessons.passages import coefficient_table as coefficient_table
from mixedbook.display.lessons.passages import left_out as left_out
from mixedbook.display.lessons.passages import question as question
from mixedbook.display.lessons.passages import span as span
from mixedbook.display.lessons.passages import without_estimate as without_estimate
