"""The ways in which a judge is asked: about a pair of answers, or about one and a rubric."""
