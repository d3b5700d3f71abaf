// check_types.mjs ANSWERS: holds the types that the page declares against answers of the server.
//
// ANSWERS is a JSON file of [request, answer] pairs. A request is named as the page names it: by
// the path that `call<Type>` is given (with its `ask`, if it has one), by the `command` of a
// `Panel<Type>`, or by the first argument of `decode<Type>`. It prints each fault, and fails if
// - an answer lacks a key that is not optional, or has a value of another type; or
// - no answer gives a declared key a value, since its type would then go unchecked.
import { readFileSync } from "node:fs";
import process from "node:process";

import ts from "typescript";

const { options, fileNames } = ts.parseJsonConfigFileContent(
  ts.readConfigFile("tsconfig.json", ts.sys.readFile).config, ts.sys, ".");
const program = ts.createProgram(fileNames, options);
const checker = program.getTypeChecker();

function literalAt(object, key) {
  return object?.properties?.find(({ name }) => name?.text === key)?.initializer?.text;
}

/** Gives [request, type] for each place where the page takes an answer to be of a type. */
function* claims(node) {
  if (ts.isCallExpression(node) && node.typeArguments && node.arguments[0]?.text &&
    ["call", "decode"].includes(node.expression.text)) {
    const name = [node.arguments[0].text, literalAt(node.arguments[1], "ask")];
    yield [name.filter(Boolean).join(" "), checker.getTypeFromTypeNode(node.typeArguments[0])];
  }
  if (ts.isVariableDeclaration(node) && node.type?.typeName?.text === "Panel" &&
    node.type.typeArguments)
    yield [literalAt(node.initializer, "command"),
      checker.getTypeFromTypeNode(node.type.typeArguments[0])];
  for (const child of node.getChildren()) yield* claims(child);
}

function kindOf(value) {
  return value === null ? "null" : Array.isArray(value) ? "list" : typeof value;
}

const isStructure = (type) => type.flags & (ts.TypeFlags.Object | ts.TypeFlags.Intersection);

/** Returns the faults. It adds to `seen` each key that had a value, by its declared place. */
function compare(type, value, path, seen) {
  const mismatch = [`${path} is ${JSON.stringify(value)?.slice(0, 60)}, ` +
    `and not ${checker.typeToString(type)}`];
  if (type.flags & ts.TypeFlags.Unknown) return [];
  if (type.isUnion()) {
    const tries = type.types.map((member) => compare(member, value, path, seen));
    if (tries.some((faults) => !faults.length)) return [];
    return tries.find((_, at) => isStructure(type.types[at]) && typeof value === "object" && value)
      ?? mismatch;
  }
  if (!isStructure(type)) {
    const name = checker.typeToString(type);
    return name === kindOf(value) || name === JSON.stringify(value) ? [] : mismatch;
  }
  if (checker.isArrayType(type) || checker.isTupleType(type)) {
    const items = checker.getTypeArguments(type);
    const tuple = checker.isTupleType(type);
    return kindOf(value) !== "list" || (tuple && value.length !== items.length) ? mismatch
      : value.flatMap((item, at) => compare(items[tuple ? at : 0], item, `${path}[]`, seen));
  }
  if (kindOf(value) !== "object") return mismatch;
  const each = type.getStringIndexType();
  if (each) return Object.values(value).flatMap((item) => compare(each, item, `${path}.*`, seen));
  return type.getProperties().flatMap((key) => {
    if (!(key.name in value))
      return key.flags & ts.SymbolFlags.Optional ? [] : [`${path}.${key.name} is missing`];
    if (value[key.name] !== null) seen.add(identity(key));
    return compare(checker.getTypeOfSymbol(key), value[key.name], `${path}.${key.name}`, seen);
  });
}

function identity(key) {
  return key.declarations?.[0] ?? key;
}

/** Gives [key, path] for each key within a type. */
function* keysOf(type, path, visited = new Set()) {
  if (visited.has(type)) return;
  visited.add(type);
  const parts = type.isUnion() ? type.types
    : checker.isArrayType(type) || checker.isTupleType(type) ? checker.getTypeArguments(type)
      : isStructure(type) && type.getStringIndexType() ? [type.getStringIndexType()] : null;
  for (const part of parts ?? []) yield* keysOf(part, path, visited);
  for (const key of !parts && isStructure(type) ? type.getProperties() : []) {
    yield [key, `${path}.${key.name}`];
    yield* keysOf(checker.getTypeOfSymbol(key), `${path}.${key.name}`, visited);
  }
}

const answers = JSON.parse(readFileSync(process.argv[2], "utf8"));
const declared = fileNames.flatMap((name) => [...claims(program.getSourceFile(name))]);
const seen = new Set();
const faults = declared.flatMap(([request, type]) => {
  const given = answers.filter(([name]) => name === request);
  return given.length ? given.flatMap(([, answer]) => compare(type, answer, request, seen))
    : [`there is no answer to ${request}`];
});
for (const [request, type] of declared)
  for (const [key, path] of keysOf(type, request))
    if (!seen.has(identity(key))) faults.push(`${path} never has a value`);
for (const fault of new Set(faults)) process.stdout.write(`${fault}\n`);
process.exitCode = faults.length ? 1 : 0;
