export type Rule =
  | "encoding"
  | "json"
  | "not_an_object"
  | "unknown_key"
  | "duplicate_key"
  | "missing_key"
  | "type"
  | "format"
  | "check_digit"
  | "range"
  | "raster"
  | "enum"
  | "null_iff_fehlend"
  | "wahr_needs_fremd";

/** A row breaks the canonical contract. `field` is null when the fault lies in the document as a whole. */
export class ValidationError extends Error {
  override readonly name = "ValidationError";

  constructor(
    readonly field: string | null,
    readonly rule: Rule,
    readonly detail: string,
  ) {
    super(field === null ? detail : `${field}: ${detail}`);
  }
}
