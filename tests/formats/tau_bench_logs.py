"""tau-bench results."""

from formats.logs import OPENAI


def trial(traj, task_id=0, trial=0, **info):
    return {"task_id": task_id, "trial": trial, "reward": 0.0, "info": info, "traj": traj}


LOGS = {"tau-bench": trial(OPENAI, task={"actions": [{"name": "refund", "kwargs": {}}]})}
