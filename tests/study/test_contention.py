import pytest

import sensimnet as sn


@pytest.mark.parametrize(("energy_mj", "lifetime_days"), [(3, 300), (10, 145)])
def test_a_lifetime_is_spent_no_worse_than_an_energy_that_lasts_it(energy_mj, lifetime_days):
    problem = sn.load_problem("crowded-star", {"network.mac": "csma"})
    light = sn.allocate(problem, energy_mj=energy_mj)
    assert light.predicted_lifetime_days >= lifetime_days
    plan = sn.allocate(problem, lifetime_days=lifetime_days)
    assert plan.predicted_lifetime_days >= lifetime_days
    assert plan.predicted_mse <= light.predicted_mse
