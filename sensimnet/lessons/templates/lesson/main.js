// Start each step, and keep the bar at the top pointing at the one in view.

const steps = JSON.parse(document.getElementById("steps").textContent);
const section = (id) => document.getElementById(id);

handOut(section("hand-out"), steps.playground);
explore(section("sliders"), steps.playground);
watchRounds(section("round"), steps.rounds);
stepThrough(section("greedy"), steps.greedy);
slideThrough(section("training"), steps.training);
slideThrough(section("sleep"), steps.sleep);
dragThreshold(section("threshold"), steps.threshold);

const inView = new IntersectionObserver(
  (entries) => {
    for (const { target, isIntersecting } of entries) {
      const link = document.querySelector(`nav a[href="#${target.id}"]`);
      link.setAttribute("aria-current", isIntersecting ? "step" : "false");
    }
  },
  { rootMargin: "-40% 0px -59% 0px" },
);
all(document, ".step").forEach((step) => inView.observe(step));
