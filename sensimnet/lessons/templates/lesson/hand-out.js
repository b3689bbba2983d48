// Step 1: the student hands out the replicas.

function verdict(model, replicas) {
  const left = model.replicas - sum(replicas);
  const [yours, uniform, best] = [
    replicas,
    uniformPlan(model, model.replicas),
    greedyPlan(model, model.replicas),
  ].map((plan) => meanSquaredError(model, plan));
  const standing = `${number(yours)} against ${number(uniform)}: ${against(yours, uniform)} uniform.`;
  if (isSame(yours, best)) {
    return isSame(uniform, best)
      ? `${standing} No plan can beat it here.`
      : `${standing} That is the best plan.`;
  }
  if (left > 0) return `Your error is ${number(yours)}, with ${left} still to hand out.`;
  return `${standing} To do better, take a replica back and move it.`;
}

function handOut(section, model) {
  const plans = {
    start: model.weights.map(() => 1),
    uniform: uniformPlan(model, model.replicas),
    best: greedyPlan(model, model.replicas),
  };
  const [givers, takers] = [all(section, "[data-give]"), all(section, "[data-take]")];
  let replicas;

  function update(plan) {
    replicas = plan;
    const left = model.replicas - sum(replicas);
    const [yours, uniform] = stackedBars(model, [replicas, plans.uniform]);
    const sensors = errorParts(model, replicas).map((part, j) => ({
      replicas: replicas[j],
      adds: number(part).replace(/\.0+$|(\.\d*[1-9])0+$/, "$1"), // 1.000 would read as a thousand.
    }));
    const says = verdict(model, replicas);
    show(section, { left, sensors, yours, uniform, says });
    givers.forEach((button) => setUsable(button, left > 0));
    takers.forEach((button, j) => setUsable(button, replicas[j] > 1));
  }

  const change = (sensor, by) => update(replicas.map((count, j) => count + (j === sensor) * by));
  givers.forEach((button, j) => onPress(button, () => change(j, 1)));
  takers.forEach((button, j) => onPress(button, () => change(j, -1)));
  for (const button of all(section, "[data-plan]")) {
    onPress(button, () => update(plans[button.dataset.plan]));
  }
  update(plans.start);
}
