"""Playing a lesson, answering it, and recording one."""
