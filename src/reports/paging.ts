import { parseCount } from "./selection.js";

export const PAGE_SIZE = 50;

export interface Page<Row> {
  /** Of all pages. */
  total: number;
  page: number;
  pages: number;
  rows: Row[];
}

/** A page past the last gives the last. `offset` is that of its first row. */
export function locatePage(total: number, asked: string | undefined): Omit<Page<never>, "rows"> & { offset: number } {
  const pages = Math.max(1, Math.ceil(total / PAGE_SIZE));
  const page = Math.min(pages, parseCount("page", asked, 1, 1_000_000) ?? 1);
  return { total, page, pages, offset: (page - 1) * PAGE_SIZE };
}

export function pageOf<Row>(all: Row[], asked: string | undefined): Page<Row> {
  const { offset, ...place } = locatePage(all.length, asked);
  return { ...place, rows: all.slice(offset, offset + PAGE_SIZE) };
}
