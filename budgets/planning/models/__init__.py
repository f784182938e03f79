from budgets.planning.models.exemptions import Exemption

__all__ = ["Exemption"]
