# An example of a run with other parameters:
#
#     make report PARAMS=study.yml
#
# The report goes to reports/study/, after this file's name, and git ignores it. Whatever is left
# out keeps its default. `mixedbook params` lists every parameter in this form.

# Growth of chicks in place of reaction times.
sleepstudy:
  data: ChickWeight  # a bundled name, or a path relative to this file
  response: weight
  predictor: Time
  group: Chick
  skip: 0
  replicates: 500
  seed: 2

logistic:
  formula: premie ~ habit + poly(mage, 2)
  # A file of your own, with options for reading it:
  # data:
  #   path: data/births.xlsx
  #   sheet: Cohort 2
  #   missing: [-99, unknown]

glmm:
  nodes: [1, 3, 5, 10, 25, 50]

cheat_sheet:
  level: 0.9
