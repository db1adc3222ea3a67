async function copy(button, text) {
  const label = (button.dataset.label ??= button.textContent);
  let done = true;
  try {
    await navigator.clipboard.writeText(text);
  } catch {
    // There is no clipboard object on a page served over plain HTTP.
    const field = Object.assign(document.createElement("textarea"), { value: text });
    button.after(field);
    field.select();
    done = document.execCommand("copy");
    field.remove();
    button.focus();
  }
  button.textContent = done ? "Copied" : "Could not copy";
  setTimeout(() => (button.textContent = label), 2000);
}
