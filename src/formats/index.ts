import { enerchart } from "./enerchart.js";
import type { Format } from "./format.js";
import { energiedatenApi } from "./rest-api.js";
import { thingsboard, thingsboardGateway } from "./thingsboard.js";
import { energiedatenWebhook } from "./webhook.js";

/** A new format is a file in this folder, and an entry here. */
const ALL = [
  enerchart,
  thingsboard,
  thingsboardGateway,
  energiedatenWebhook,
  energiedatenApi,
] as const satisfies readonly Format[];

export type FormatName = (typeof ALL)[number]["name"];

export const FORMAT_NAMES: readonly FormatName[] = ALL.map(({ name }) => name);
export const FORMATS = Object.fromEntries(ALL.map((format): [string, Format] => [format.name, format])) as Record<
  FormatName,
  Format
>;
