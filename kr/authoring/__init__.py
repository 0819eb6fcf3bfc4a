"""`@kr.step`: makes the Turtle block of a step from its Python function."""
