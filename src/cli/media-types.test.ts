import { expect, test } from "vitest";
import { extensionOf, mediaTypeOf } from "./media-types.ts";

test.each([
  [".epub", "application/epub+zip"],
  [".jpg", "image/jpeg"],
  [".mp3", "audio/mpeg"],
  [".yaml", "application/yaml"],
])("%s is %s, both ways", (extension, type) => {
  expect(mediaTypeOf(`A${extension.toUpperCase()}`)).toBe(type);
  expect(extensionOf(`${type}; a=b`)).toBe(extension);
});

test.each(["main.ts", "example.com", "png"])("%s has no type", (name) => {
  expect(mediaTypeOf(name)).toBeUndefined();
});
