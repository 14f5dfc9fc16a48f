"""What a page shows without scrolling or unfolding: its words and its controls."""

_READ = """() => {
  const CONTROLS = `button, a[href], select, textarea, summary, input:not([type=file]),
    [role=tab], [role=slider]`;
  const seen = (element, box) =>
    element.checkVisibility({ visibilityProperty: true, opacityProperty: true }) &&
    box.width > 1 && box.height > 1 && box.top < innerHeight && box.bottom > 0;
  const [texts, controls] = [[], new Set()];
  const visit = (node) => {
    if (node.nodeType === Node.TEXT_NODE) {
      const [range, holder] = [new Range(), node.parentElement];
      range.selectNode(node);
      const isIcon = holder?.closest("[data-testid=stIconMaterial], [translate=no]");
      if (holder && !isIcon && seen(holder, range.getBoundingClientRect())) texts.push(node.data);
      return;
    }
    if (node.matches?.(CONTROLS) && !node.matches(".tile")) {
      // A box and its arrow or steppers are one control, as are a label and its hidden input.
      const whole = node.closest(`[data-testid=stSelectbox], [data-testid=stMultiSelect],
        [data-testid=stNumberInput], [data-testid=stSlider], label`) ?? node;
      if (seen(whole, whole.getBoundingClientRect())) {
        controls.add(whole);
        if (node.matches("input[type=text], [role=combobox]")) texts.push(node.value ?? "");
      }
    }
    [...(node.shadowRoot?.childNodes ?? []), ...node.childNodes].forEach(visit);
  };
  visit(document.querySelector("[data-testid=stMainBlockContainer]"));
  return [texts.join(" "), controls.size];
}"""


def first_screen(page) -> tuple[str, int]:
    """The text and the number of controls, without the menu, cases' tiles or tables' cells."""
    text, controls = page.evaluate(_READ)
    return text, controls
