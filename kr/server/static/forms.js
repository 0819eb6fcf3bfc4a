// After Back, a browser shows what was last chosen in a form. The page is for what the form held when it was sent.
window.addEventListener("pageshow", (event) => {
  if (event.persisted) document.querySelectorAll("main form").forEach((form) => form.reset());
});
