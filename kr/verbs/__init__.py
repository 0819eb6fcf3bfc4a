"""What `kr.Project` can do, one group of verbs to a module. Heavy imports wait until a verb needs them."""
