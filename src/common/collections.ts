export function getOrAdd<K, V>(map: Map<K, V>, key: K, make: () => V): V {
  let value = map.get(key);
  if (value === undefined) {
    value = make();
    map.set(key, value);
  }
  return value;
}

export function groupBy<K, V>(items: Iterable<V>, keyOf: (item: V) => K): Map<K, V[]> {
  const groups = new Map<K, V[]>();
  for (const item of items) {
    const key = keyOf(item);
    const group = groups.get(key);
    if (group) group.push(item);
    else groups.set(key, [item]);
  }
  return groups;
}

/** The numbers under which names are stored, both ways. The compiler insists on a number for each name. */
export function codeTable<Name extends string>(
  codes: Record<Name, number>,
): { codes: Record<Name, number>; names: Name[] } {
  const names: Name[] = [];
  for (const name of Object.keys(codes) as Name[]) names[codes[name]] = name;
  return { codes, names };
}

/** Searches a list in which the test fails up to some item and holds from there on. Gives the length if it never holds. */
export function firstIndex<Item>(items: readonly Item[], test: (item: Item) => boolean): number {
  let [low, high] = [0, items.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (test(items[middle] as Item)) high = middle;
    else low = middle + 1;
  }
  return low;
}

/** For a slow function that is mostly asked the same few things. */
export function memoized<K, V>(make: (key: K) => V, most = 100_000): (key: K) => V {
  const known = new Map<K, V>();
  return (key) => {
    if (known.size > most) known.clear();
    return getOrAdd(known, key, () => make(key));
  };
}
