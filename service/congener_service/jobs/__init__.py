"""The job queues, the job store and the process that runs a job."""
