"""What a row says of each node's supply."""

from sensimnet.core.costs import DAYS_PER_YEAR
from sensimnet.core.plan import Plan
from sensimnet.network import Deployment


def supply_fields(network: Deployment, plan: Plan) -> dict[str, dict[str, float | None]]:
    """Return a row's fields on each node's supply."""
    assert plan.predicted_node_energy_mj is not None
    costs, fields = network.costs, {}
    for place, node in enumerate(network.spec.nodes):
        planned_mw = plan.predicted_node_energy_mj[place] / costs.period_s
        fields[node.name] = own = {
            "shelf_days": node.shelf_years and node.shelf_years * DAYS_PER_YEAR,
            "planned_mw": planned_mw if costs.harvests else None,
        }
        if node.harvest:
            drain_mw = planned_mw + costs.self_discharge_mj[place] / costs.period_s
            stores = node.harvest.needed_mj(costs.period_s, drain_mw) / costs.battery_mj[place]
            own |= {"harvest_mw": node.harvest.mean_mw, "needed_mah": stores * node.battery_mah}
    return fields
