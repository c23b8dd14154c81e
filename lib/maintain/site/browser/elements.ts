/// <reference lib="dom" />
// The functions in this folder run in the page, which gets their compiled text. So each may use
// nothing from outside its own body, and is handed what it needs.

export interface Elements {
  /** Text only ever becomes a text node. */
  make<Tag extends keyof HTMLElementTagNameMap>(
    tag: Tag,
    attributes: Record<string, string>,
    ...children: (Node | string)[]
  ): HTMLElementTagNameMap[Tag];
  copyButton(caption: string, label: string, text: () => string): HTMLButtonElement;
  size(bytes: number): Node;
  exactSize(bytes: number): string;
}

export function elements(formatSize: (bytes: number) => string): Elements {
  const make: Elements["make"] = (tag, attributes, ...children) => {
    const element = document.createElement(tag);
    for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
    element.append(...children);
    return element;
  };
  const exactSize = (bytes: number): string =>
    `${bytes.toLocaleString("en-US")} ${bytes === 1 ? "byte" : "bytes"}`;

  function copyButton(caption: string, label: string, text: () => string): HTMLButtonElement {
    const button = make("button", { type: "button", "aria-label": label }, caption);
    button.onclick = async () => {
      // Browsers keep the clipboard from pages served over plain http, but still obey this command.
      const onCopy = (event: ClipboardEvent): void => {
        event.clipboardData?.setData("text/plain", text());
        event.preventDefault();
      };
      document.addEventListener("copy", onCopy);
      const isCopied = await navigator.clipboard?.writeText(text()).then(() => true, () => false) ||
        document.execCommand("copy");
      document.removeEventListener("copy", onCopy);
      if (!isCopied) return void prompt("Copy this:", text());
      button.textContent = "Copied";
      setTimeout(() => button.textContent = caption, 1500);
    };
    return button;
  }
  const size = (bytes: number): Node =>
    make("span", { title: exactSize(bytes) }, formatSize(bytes));
  return { make, copyButton, size, exactSize };
}
