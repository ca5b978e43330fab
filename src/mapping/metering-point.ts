const METERING_POINT = /(?<![A-Z\d])(?:AT|DE)\d{6}[A-Z\d]{25}(?![A-Z\d])/i;
/** As letters and invoices print it: `AT 001000 00000 0001 0000 0000 0000 0001`. */
const GROUPED = /(?<![A-Z\d])(?:AT|DE)(?:[ .]?\d){6}(?:[ .]?[A-Z\d]){25}(?![A-Z\d])/i;

/** The metering point number in a topic, a name or a heading. */
export function meteringPointIn(text: string): string | undefined {
  return (METERING_POINT.exec(text)?.[0] ?? GROUPED.exec(text)?.[0].replace(/[ .]/g, ""))?.toUpperCase();
}
