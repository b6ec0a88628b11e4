"""A static memory plan: where each activation and scratch buffer lives, and for how long."""

from tinsmith.memory.plan import Buffer, Demand, Plan, plan_memory
from tinsmith.memory.verify import verify_plan

__all__ = ["Buffer", "Demand", "Plan", "plan_memory", "verify_plan"]
