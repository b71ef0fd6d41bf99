const contents = document.getElementById("contents");
const wide = matchMedia("(min-width: 70rem)");
const placeContents = () => { contents.open = wide.matches; };
placeContents();
wide.addEventListener("change", placeContents);
contents.addEventListener("click", (event) => { if (event.target.closest("a")) placeContents(); });

const fold = document.getElementById("fold");
fold.hidden = false;
fold.addEventListener("click", () => {
  const open = fold.textContent.startsWith("Show");
  for (const code of document.querySelectorAll("details.code")) code.open = open;
  fold.textContent = open ? "Hide all code" : "Show all code";
});

const reading = new IntersectionObserver((entries) => {
  for (const { target, isIntersecting } of entries) {
    const entry = contents.querySelector(`li[data-part="${target.dataset.part}"]`);
    entry?.classList.toggle("current", isIntersecting);
  }
}, { rootMargin: "-20% 0px -79% 0px" });
for (const section of document.querySelectorAll("main > section")) reading.observe(section);
