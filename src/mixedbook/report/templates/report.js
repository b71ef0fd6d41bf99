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

// On a phone a whole plot fits only with small type. The class does nothing on a wider screen.
for (const plot of document.querySelectorAll(".plot")) {
  plot.addEventListener("click", (event) => {
    const share = (event.clientX - plot.getBoundingClientRect().left) / plot.clientWidth;
    plot.classList.toggle("enlarged");
    plot.scrollLeft = share * (plot.scrollWidth - plot.clientWidth);
  });
}

const reading = new IntersectionObserver((entries) => {
  for (const { target, isIntersecting } of entries) {
    const entry = contents.querySelector(`li[data-part="${target.dataset.part}"]`);
    entry?.classList.toggle("current", isIntersecting);
  }
}, { rootMargin: "-20% 0px -79% 0px" });
for (const section of document.querySelectorAll("main > section")) reading.observe(section);

// MathML does not wrap. Shrink a formula that is too wide, down to a size at which it scrolls instead.
const fitFormulas = () => {
  const formulas = [...document.querySelectorAll("math")];
  for (const math of formulas) {
    math.style.fontSize = "";
    math.classList.remove("wide");
  }
  const shares = formulas.map((math) => {
    const paragraph = math.closest("p, li, figcaption, td, th, div, section");
    const room = math.getAttribute("display") === "block" ? math.clientWidth : paragraph.clientWidth;
    return room / math.scrollWidth;
  });
  formulas.forEach((math, i) => {
    if (!(shares[i] < 0.995)) return;
    math.style.fontSize = `${1.02 * Math.max(shares[i], 0.72)}em`;
    math.classList.add("wide");
  });
};
let fittedWidth;
document.fonts.ready.then(() => new ResizeObserver(([{ contentRect }]) => {
  if (contentRect.width !== fittedWidth) requestAnimationFrame(fitFormulas);
  fittedWidth = contentRect.width;
}).observe(document.querySelector("main")));
