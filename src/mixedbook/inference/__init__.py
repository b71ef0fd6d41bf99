"""What can be concluded from fits: comparisons, tests, intervals, means and checks."""
