const PAGE_ROWS = 10;

/** Makes the links of a table one tab stop, within which the arrow keys, Home, End and the page keys move. */
export function steerByArrowKeys(body: HTMLTableSectionElement): void {
  const rows = Array.from(body.rows, (row) => [...row.querySelectorAll("a")]);
  let stop = rows[0]?.[0];
  for (const link of rows.flat()) link.tabIndex = link === stop ? 0 : -1;
  body.addEventListener("focusin", ({ target }) => {
    if (stop) stop.tabIndex = -1;
    stop = target as HTMLAnchorElement;
    stop.tabIndex = 0;
  });
  body.addEventListener("keydown", (event) => {
    const link = event.target as HTMLAnchorElement;
    const row = rows.findIndex((links) => links.includes(link));
    const goal = destination(event, row, rows[row]?.indexOf(link) ?? 0);
    // Alt with an arrow key is the browser's way back and forward.
    if (!goal || event.altKey || event.metaKey) return;
    event.preventDefault();
    nearest(nearest(rows, goal[0]), goal[1]).focus();
  });
}

function destination({ key, ctrlKey }: KeyboardEvent, row: number, column: number): [number, number] | undefined {
  const last = Number.POSITIVE_INFINITY;
  const goals: Record<string, [number, number]> = {
    ArrowLeft: [row, column - 1],
    ArrowRight: [row, column + 1],
    ArrowUp: [row - 1, column],
    ArrowDown: [row + 1, column],
    PageUp: [row - PAGE_ROWS, column],
    PageDown: [row + PAGE_ROWS, column],
    Home: [ctrlKey ? 0 : row, 0],
    End: [ctrlKey ? last : row, last],
  };
  return goals[key];
}

function nearest<Item>(items: Item[], index: number): Item {
  return items[Math.max(0, Math.min(index, items.length - 1))] as Item;
}
