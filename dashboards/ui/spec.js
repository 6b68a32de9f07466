// A chain as it is submitted, and merge patches (RFC 7396) of it.
const SERVICE_KEYS = [
  "id",
  "tenant",
  "state",
  "revision",
  "applied_revision",
  "error",
  "latency_us",
  "availability",
  "routes",
  "inserted",
  "created",
  "updated",
];

export const isObject = (value) => value !== null && typeof value === "object" && !Array.isArray(value);

export const specOf = (chain) =>
  Object.fromEntries(Object.entries(chain).filter(([key, value]) => value !== null && !SERVICE_KEYS.includes(key)));

// Keys are dotted, as in "match.src".
export const valueAt = (spec, key) => key.split(".").reduce((value, step) => value?.[step], spec);
export const patchAt = (key, value) => key.split(".").reduceRight((inner, step) => ({ [step]: inner }), value);

// An object that the patch leaves empty goes too: an empty `match` would claim every packet.
export function patched(spec, patch) {
  if (!isObject(patch)) return patch;
  const merged = new Map(Object.entries(isObject(spec) ? spec : {}));
  for (const [key, change] of Object.entries(patch)) {
    const value = patched(merged.get(key), change);
    if (value === null || (isObject(value) && !Object.keys(value).length)) merged.delete(key);
    else merged.set(key, value);
  }
  return Object.fromEntries(merged);
}

export function patchBetween(before, after) {
  if (!isObject(before) || !isObject(after)) return after ?? null;
  const keys = [...new Set([...Object.keys(before), ...Object.keys(after)])];
  const changed = keys.filter((key) => JSON.stringify(before[key]) !== JSON.stringify(after[key]));
  return Object.fromEntries(changed.map((key) => [key, patchBetween(before[key], after[key])]));
}
