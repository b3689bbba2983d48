"""Faults of layout that a browser can measure."""

_FAULTS = """() => {
  const faults = [];
  for (const svg of document.querySelectorAll("figure svg")) {
    const frame = svg.getBoundingClientRect();
    const labels = [...svg.querySelectorAll("text")].map(text => {
      // A line's box is taller than its letters, so trim it across the line.
      const box = text.getBoundingClientRect();
      const turned = /rotate\\(-90/.test(text.getAttribute("transform"));
      const [x, y] = turned ? [0.2 * box.width, 0] : [0, 0.2 * box.height];
      return [text.textContent, box.left + x, box.top + y, box.right - x, box.bottom - y];
    });
    labels.forEach(([name, left, top, right, bottom], place) => {
      if (left < frame.left - 1 || right > frame.right + 1 ||
          top < frame.top - 1 || bottom > frame.bottom + 1) faults.push(`cut: ${name}`);
      for (const other of labels.slice(0, place))
        if (left < other[3] && other[1] < right && top < other[4] && other[2] < bottom)
          faults.push(`overlap: ${name} and ${other[0]}`);
    });
  }
  return faults;
}"""


def label_faults(page):
    """Return the labels of the page's figures that are cut off, or lie over one another."""
    return page.evaluate(_FAULTS)


def smallest_text_px(page):
    """Return the size on the screen of the smallest text in the page's figures."""
    return page.evaluate("""() => Math.min(...[...document.querySelectorAll("figure text")].map(
      text => parseFloat(getComputedStyle(text).fontSize) *
        Math.hypot(text.getScreenCTM().a, text.getScreenCTM().b)))""")
