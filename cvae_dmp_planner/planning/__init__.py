"""From a request to a checked joint trajectory. `pipeline.plan_task` shows the stages in order."""
