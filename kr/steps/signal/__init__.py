"""Steps that take a recording and give one: intake, quality, motion correction, filters and conversion."""
