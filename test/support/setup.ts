import { afterEach } from "vitest";
import { cleanUp } from "./cleanup.js";

afterEach(() => cleanUp());
