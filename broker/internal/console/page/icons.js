// Line drawings on a grid of 24.

const outlines = {
  serve: "M12 3v8M6.7 6.2a8 8 0 1 0 10.6 0",
  folder: "M3 7a2 2 0 0 1 2-2h4l2 2.5h8a2 2 0 0 1 2 2V17a2 2 0 0 1-2 2H5a2 2 0 0 1-2-2z",
  activity: "M3 12h4l3-7 4 14 3-7h4",
  branch:
    "M7 8v8M7 3a2.5 2.5 0 1 0 0 5 2.5 2.5 0 0 0 0-5M7 16a2.5 2.5 0 1 0 0 5 2.5 2.5 0 0 0 0-5M17 5a2.5 2.5 0 1 0 0 5 2.5 2.5 0 0 0 0-5M17 10c0 4-10 1.5-10 6",
  undo: "M8 5 4 9l4 4M4 9h10.5a5 5 0 0 1 0 10H9",
  shield: "M12 3l7.5 3v5.5c0 4.5-3 8-7.5 9.5-4.5-1.5-7.5-5-7.5-9.5V6zM9 12l2.2 2.2L15.2 10",
  check: "M5 12.5l4.5 4.5L19 7.5",
  warning: "M12 4l9 16H3zM12 10v4.5M12 17.3v.2",
  cross: "M6.5 6.5l11 11M17.5 6.5l-11 11",
  copy: "M9 9h11v11H9zM15 5V4H4v11h1",
  up: "M12 19V5M6 11l6-6 6 6",
  plus: "M12 5v14M5 12h14",
  lock: "M5 11h14v9H5zM8 11V8a4 4 0 0 1 8 0v3",
  terminal: "M5 7l5 5-5 5M13 18h6",
};

/** @typedef {keyof typeof outlines} IconName */

/** @param {IconName} name */
export function icon(name) {
  const namespace = "http://www.w3.org/2000/svg";
  const drawing = document.createElementNS(namespace, "svg");
  drawing.setAttribute("viewBox", "0 0 24 24");
  drawing.setAttribute("aria-hidden", "true");
  drawing.appendChild(document.createElementNS(namespace, "path")).setAttribute("d", outlines[name]);
  return drawing;
}
