// Runs a WASI program, which sees the current directory as its root.
"use strict";
const fs = require("node:fs");
const { WASI } = require("node:wasi");

const args = process.argv.slice(2);
const wasi = new WASI({ version: "preview1", args, env: process.env, preopens: { "/": "." },
                        returnOnExit: true });
const code = new WebAssembly.Module(fs.readFileSync(args[0]));
process.exitCode = wasi.start(new WebAssembly.Instance(code, { wasi_snapshot_preview1: wasi.wasiImport }));
