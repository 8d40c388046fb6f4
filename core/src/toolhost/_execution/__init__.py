"""Running a tool under a deadline: on a thread, in a task, or in a worker process."""
