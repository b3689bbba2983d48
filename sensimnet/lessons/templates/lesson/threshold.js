// Step 7: a sensor sends only when its level has moved by more than a threshold.

/** The level sent in each round, or null. A test holds it equal to the package's rule. */
function sendOnChange(readings, { smoothing, threshold, heartbeat }) {
  let level, sentLevel, sentRound;
  return readings.map((reading, round) => {
    level = round ? level + smoothing * (reading - level) : reading;
    const due = heartbeat !== null && round - sentRound >= heartbeat;
    if (round && !due && Math.abs(level - sentLevel) <= threshold) return null;
    [sentLevel, sentRound] = [level, round];
    return level;
  });
}

function dragThreshold(section, { truth, readings, weight, values, labels }) {
  const [slider, smooth, beat] = all(section, "input");
  const reach = 1.1 * Math.max(...[...truth, ...readings].map(Math.abs));
  const x = (round) => round / truth.length;
  const y = (value) => 0.45 - 0.45 * share(value, reach);
  const draw = (name, parts) => section.querySelector(`path.${name}`).setAttribute("d", parts.join(""));

  function play(rule) {
    const sent = sendOnChange(readings, rule);
    let last;
    const held = sent.map((level) => (last = level ?? last));
    const error = sum(held.map((level, t) => (weight * (level - truth[t])) ** 2)) / held.length;
    return { sent, held, error, frames: sent.filter((level) => level !== null).length };
  }

  const plain = play({ smoothing: 1, threshold: -1, heartbeat: null });
  const worst = play({ smoothing: 1, threshold: values.at(-1), heartbeat: null }).error;

  function update() {
    labelSlider(slider, labels[slider.value]);
    const { sent, held, error, frames } = play({
      smoothing: smooth.checked ? 0.5 : 1,
      threshold: values[slider.value],
      heartbeat: beat.checked ? 20 : null,
    });
    draw("held", held.map((level, t) => `${t ? "V" : "M0,"}${y(level)}H${x(t + 1)}`));
    draw("sent", sent.map((level, t) => (level === null ? "" : `M${x(t + 0.5)},0.92V1`)));
    show(section, {
      frames: { plan: `in ${sent.length} rounds`, error: frames, size: frames / sent.length },
      adds: {
        plan: "mean squared",
        error: number(error),
        size: share(error, Math.max(worst, plain.error, error)),
      },
      says: `${percent(frames / sent.length)} of the frames, with ${against(error, plain.error)} sending every reading.`,
    });
  }

  draw("actual", truth.map((value, t) => `${t ? "L" : "M"}${x(t + 0.5)},${y(value)}`));
  section.addEventListener("input", update);
  update();
}
