// Signing in with a token.

import { signIn } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { field, form } from "../lib/overlays.js";

export function login(refusal, signedIn) {
  const token = h("input", {
    name: "token",
    type: "password",
    required: true,
    autofocus: true,
    autocomplete: "current-password",
  });
  return h(
    "main.login",
    h(
      ".panel.stack",
      h("img", { src: "/static/icon.svg", alt: "" }),
      h("h1", "Lodger"),
      h("p.muted", "Run ", h("code", "lodger web"), " for a link that signs you in, or give a token."),
      refusal && h("p.trouble", refusal),
      form(
        "Sign in",
        (values) => signIn(values).then(signedIn),
        field("Token", token, "The owner's is LODGER_TOKEN in Lodger's .env."),
      ),
    ),
  );
}
