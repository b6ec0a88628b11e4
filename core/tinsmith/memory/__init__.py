"""A static memory plan: where each activation and scratch buffer lives, and for how long."""

from tinsmith.memory.order import leanest_order
from tinsmith.memory.plan import ALIGNMENT, Buffer, Demand, Plan, aligned, bytes_in_use, plan_memory
from tinsmith.memory.verify import verify_plan

__all__ = [
    "ALIGNMENT",
    "Buffer",
    "Demand",
    "Plan",
    "aligned",
    "bytes_in_use",
    "leanest_order",
    "plan_memory",
    "verify_plan",
]
