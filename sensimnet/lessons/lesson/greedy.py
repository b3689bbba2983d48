"""Step 4: greedy's choices, one replica at a time."""

from typing import Any

from sensimnet.core.plan import Plan
from sensimnet.lessons.lesson.case import Case
from sensimnet.lessons.lesson.labels import against, share
from sensimnet.report.words import counted, number, quoted


def greedy_frames(case: Case) -> list[dict[str, Any]]:
    """Return a frame for each plan on greedy's way, from one replica each until it stops."""
    plans = [case.plan("greedy", budget) for budget in range(case.count, case.replicas + 1)]
    plans = [plan for step, plan in enumerate(plans) if plan.replicas.sum() == case.count + step]
    return [
        _frame(case, plan, following, worst=plans[0].predicted_mse)
        for plan, following in zip(plans, [*plans[1:], None], strict=True)
    ]


def _frame(case: Case, plan: Plan, following: Plan | None, worst: float) -> dict[str, Any]:
    gains = case.stakes / (plan.replicas * (plan.replicas + 1))  # stake × (1/k − 1/(k + 1))
    first_gain = case.stakes.max() / 2  # Every step has its scale, so that a fall can be seen.
    left = case.replicas - int(plan.replicas.sum())
    if following is None:
        chosen, says = None, _ending(case, plan, left)
    else:
        chosen = int((following.replicas - plan.replicas).argmax())
        says = (
            f"The next replica goes to {quoted(case.names[chosen])}, "
            f"where it removes {number(gains[chosen])} of the error."
        )
    sensors = [
        {
            "replicas": count,
            "next": count + 1,
            "gain": number(gains[j]),
            "size": share(gains[j], first_gain),
            "chosen": j == chosen,
        }
        for j, count in enumerate(plan.replicas.tolist())
    ]
    return {
        "left": left,
        "error": number(plan.predicted_mse),
        "size": share(plan.predicted_mse, worst),
        "sensors": sensors,
        "says": says,
    }


def _ending(case: Case, plan: Plan, left: int) -> str:
    why = "The budget is spent"
    if left:
        why = f"No replica would help, so greedy stops with {counted(left, 'replica')} to spare"
    uniform = case.plan("uniform")
    return f"{why}. This plan has {against(plan.predicted_mse, uniform.predicted_mse)} uniform."
