"""Background work: tasks, the wakes that they cause, and who watches them."""
