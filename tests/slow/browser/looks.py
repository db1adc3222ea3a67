"""Measures what makes a page hard to read."""

SCROLL_BOXES = """
return [...document.body.querySelectorAll("*")]
  .filter((each) => each.checkVisibility() && /auto|scroll/.test(getComputedStyle(each).overflow))
  .map((each) => each.className || each.tagName)
"""

# The texts whose contrast is under WCAG's 4.5, and the luminance of the page.
CONTRAST = """
const pen = document.createElement("canvas").getContext("2d", { willReadFrequently: true });
const luminance = (colours) => {
  for (const colour of ["white", ...colours]) {
    pen.fillStyle = colour;
    pen.fillRect(0, 0, 1, 1);
  }
  const [r, g, b] = [...pen.getImageData(0, 0, 1, 1).data].map((byte) => byte / 255)
    .map((v) => (v <= 0.04045 ? v / 12.92 : ((v + 0.055) / 1.055) ** 2.4));
  return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
};
const behind = (each) =>
  each ? [...behind(each.parentElement), getComputedStyle(each).backgroundColor] : [];
const faint = [...document.body.querySelectorAll("*")].filter((each) => {
  const written = [...each.childNodes].some((node) => node.nodeType === 3 && node.data.trim());
  if (!written || !each.checkVisibility()) return false;
  const ink = getComputedStyle(each)[each instanceof SVGElement ? "fill" : "color"];
  const ratio = luminance([ink]) / luminance(behind(each));
  return Math.max(ratio, 1 / ratio) < 4.5;
});
return [faint.map((each) => each.outerHTML.slice(0, 80)), luminance(behind(document.body))];
"""


def assert_readable(page, width, dark):
    assert page.run("return [innerWidth, document.documentElement.scrollWidth <= innerWidth]") == [
        width,
        True,
    ]
    assert page.run(SCROLL_BOXES) == []
    faint, luminance = page.run(CONTRAST)
    assert (faint, luminance < 0.2) == ([], dark)
