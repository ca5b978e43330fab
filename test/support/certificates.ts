import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { tempFolder } from "./basics.js";

/** A fresh certificate authority. `issue` returns the paths of a new certificate and its key. */
export function makeAuthority() {
  const folder = tempFolder();
  const openssl = (line) => execFileSync("openssl", line.split(" "), { cwd: folder, stdio: "pipe" });
  const newKey = (name) =>
    `req -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=${name} -keyout ${name}.key`;
  openssl(`${newKey("ca")} -x509 -days 2 -out ca.pem`);
  writeFileSync(join(folder, "index"), "");
  const settings =
    "database=index\nserial=serial\nnew_certs_dir=.\ndefault_md=sha256\ncopy_extensions=copy\npolicy=any\n[any]\ncommonName=supplied";
  writeFileSync(join(folder, "ca.cnf"), `[ca]\ndefault_ca=own\n[own]\n${settings}\n`);
  return {
    ca_file: join(folder, "ca.pem"),
    issue(name, { host = "IP:127.0.0.1", expired = false } = {}) {
      openssl(`${newKey(name)} -addext subjectAltName=${host} -out ${name}.csr`);
      const validity = expired ? "-startdate 20200101000000Z -enddate 20200102000000Z" : "-days 2";
      openssl(
        `ca -batch -notext -rand_serial -config ca.cnf -cert ca.pem -keyfile ca.key ${validity} -in ${name}.csr -out ${name}.pem`,
      );
      return { cert_file: join(folder, `${name}.pem`), key_file: join(folder, `${name}.key`) };
    },
  };
}
