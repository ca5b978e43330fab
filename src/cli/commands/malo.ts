import { maloCheckDigit, maloFault } from "../../canonical/malo.js";
import { Failure } from "../../common/errors.js";
import { print } from "../print.js";

export async function run(_options: object, digits: string): Promise<void> {
  const malo = /^[1-9]\d{9}$/.test(digits) ? digits + maloCheckDigit(digits) : digits;
  const fault = maloFault(malo);
  if (fault)
    throw new Failure(
      fault.rule === "format" ? `${fault.detail}; give 11 to check an ID, or 10 to complete one` : fault.detail,
    );
  await print(malo);
}
