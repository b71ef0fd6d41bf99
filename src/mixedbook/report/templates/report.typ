// pdf.py defines the font stacks serif, sans, mono and maths above this line.
#let ink = rgb("#22272e")
#let muted = rgb("#59626d")
#let accent = rgb("#0b5c8e")
#let rule = rgb("#d5d9de")
#let tones = (note: muted, finding: accent, practice: rgb("#0a6b4f"), warning: rgb("#a34700"))
#let horizontalrule = line(length: 100%, stroke: 0.5pt + rule)

// Shrinks what cannot wrap, so that nothing runs off the page.
#let fitted(body) = layout(room => {
  let width = measure(body).width
  if width <= room.width { body } else {
    scale(room.width / width * 100%, reflow: true, box(width: width, body))
  }
})

// A figure floats, so that no page ends early, but never to above the title of its part.
#let floating(title, body) = context {
  let could-rise = here().page() == locate(title).page() and here().position().y < 150mm
  place(if could-rise { bottom } else { auto }, float: true, clearance: 1.7em, body)
}

#let running-head(title) = context {
  let page = here().page()
  let chapters = query(heading.where(level: 1)).filter(h => h.location().page() <= page)
  if page > 1 {
    set text(font: sans, size: 8.5pt, fill: muted)
    title
    h(1fr)
    if chapters.len() > 0 and chapters.last().location().page() < page { chapters.last().body }
  }
}

#let report(title: "", book: true, body) = {
  set document(title: title, date: none)
  set page(
    paper: "a4",
    margin: (x: 25mm, top: 26mm, bottom: 25mm),
    header: running-head(title),
    footer: context align(center, text(font: sans, size: 9pt, fill: muted, counter(page).display())),
  )
  set text(font: serif, size: 10.5pt, fill: ink, lang: "en", region: "gb")
  set par(justify: true, leading: 0.68em, spacing: 1.15em)
  set strong(delta: 200)
  set list(indent: 0.4em, spacing: 0.8em)
  set enum(indent: 0.2em, spacing: 0.8em)
  show link: set text(fill: accent)
  show math.equation: set text(font: maths, weight: 400)
  show math.equation.where(block: true): it => block(width: 100%, align(center, fitted(it)))
  show raw: set text(font: mono, size: 1.1em)
  show raw.where(block: true): set par(justify: false)
  show raw.where(block: true): it => block(breakable: it.lines.len() + it.text.len() / 80 > 25, it)
  // A checksum or a long column name has nowhere to break.
  show regex("[\\w.]{32,}"): it => it.text.clusters().chunks(8).map(array.join).join(sym.zws)

  show heading: set text(font: sans, weight: 600, hyphenate: false)
  show heading: set par(justify: false)
  show heading: it => {
    let rank = if book { it.level } else { it.level + 1 }
    let number = if it.numbering != none { text(fill: accent, (it.numbering)()) + h(0.6em) }
    let (size, above, below) = (
      (21pt, 0pt, 18pt), (13.5pt, 22pt, 11pt), (11pt, 16pt, 8pt), (10pt, 12pt, 6pt),
    ).at(rank - 1)
    if rank == 1 { pagebreak(weak: true) }
    block(above: above, below: below, sticky: true, text(size: size, number + it.body))
  }

  set table(stroke: (_, y) => (top: if y == 0 { 0.8pt + ink }), inset: (x: 5pt, y: 3.4pt))
  set table.hline(stroke: 0.4pt + ink)
  show table: set text(font: sans, size: 0.86em, number-width: "tabular", hyphenate: false)
  show table: set par(justify: false, leading: 0.5em)
  show table: set align(left)
  show table: it => block(stroke: (bottom: 0.8pt + ink), it)
  show table.cell.where(y: 0): set text(weight: 600)
  show figure: set block(breakable: true, spacing: 1.3em)
  body
}

#let title-block(title) = block(
  width: 100%, inset: (top: 4mm, bottom: 5mm), below: 6mm, stroke: (bottom: 2pt + accent),
  text(size: 22pt, weight: 600, hyphenate: false, par(justify: false, leading: 0.5em, title)),
)

#let section(level, number, title) = heading(
  level: level, numbering: if number != "" { (..) => number }, title,
)

#let summary(number, title, body) = block(
  width: 100%, breakable: false, spacing: 0pt, above: 9pt, inset: (top: 9pt), stroke: (top: 0.5pt + rule),
  grid(
    columns: (9mm, 1fr), row-gutter: 6pt,
    ..(number, title).map(text.with(font: sans, size: 11.5pt, weight: 600, fill: accent)),
    [], text(size: 9.5pt, body),
  ),
)

#let contents() = {
  pagebreak(weak: true)
  block(below: 14pt, text(font: sans, size: 21pt, weight: 600)[Contents])
  set text(font: sans, size: 9.5pt)
  set par(justify: false)
  show link: set text(fill: ink)
  set outline.entry(fill: none)
  show outline.entry: it => block(
    above: if it.level == 1 { 14pt } else { 6pt }, sticky: it.level == 1, breakable: false,
    link(it.element.location(), text(
      weight: if it.level == 1 { 600 } else { 400 },
      grid(columns: (9mm, 1fr, 8mm), text(fill: accent, it.prefix()), it.body(), align(right, it.page())),
    )),
  )
  context {
    let entries = query(heading).filter(h => h.level <= 2)
    let later = entries.slice(calc.div-euclid(entries.len(), 2) - 2).find(h => h.level == 1)
    show outline.entry: it => {
      if entries.len() > 30 and it.element.location() == later.location() { colbreak(weak: true) }
      it
    }
    columns(2, gutter: 10mm, outline(title: none, depth: 2))
  }
}

#let code-theme = {
  let entry(key, value) = "<key>" + key + "</key>" + value
  let string(value) = "<string>" + value + "</string>"
  let scopes = (
    "keyword.control, keyword.operator.logical, storage.type, constant.language": accent,
    "string": tones.practice,
    "constant.numeric": tones.warning,
    "comment": rgb("#656e79"),
  ).pairs().map(((scope, colour)) => {
    let settings = "<dict>" + entry("foreground", string(colour.to-hex())) + "</dict>"
    "<dict>" + entry("scope", string(scope)) + entry("settings", settings) + "</dict>"
  })
  let plain = "<dict>" + entry("settings", "<dict></dict>") + "</dict>"
  bytes("<plist><dict>" + entry("settings", "<array>" + plain + scopes.join() + "</array>") + "</dict></plist>")
}

#let listing(source) = block(
  width: 100%, fill: rgb("#f5f7f9"), inset: (x: 7pt, y: 7pt), radius: 2pt,
  breakable: source.split("\n").len() > 18,
  text(size: 9.2pt, par(justify: false, leading: 0.58em, raw(source, lang: "python", theme: code-theme))),
)

#let setup(target, number) = par(text(font: sans, size: 9pt, fill: muted)[
  The parameters and imports of this chapter's code are in #link(target)[Table~#number].
])

#let printed(source) = block(
  width: 100%, inset: (left: 7pt, y: 3pt), stroke: (left: 1pt + rule),
  text(size: 9.2pt, par(justify: false, leading: 0.58em, raw(source))),
)

#let numbered-equation(number, body) = block(width: 100%, grid(
  columns: (1fr, auto), column-gutter: 8pt, align: horizon, body, text(fill: muted)[(#number)],
))

#let callout(tone, title, body) = layout(room => {
  let colour = tones.at(tone)
  let content = {
    block(sticky: true, below: 0.75em, text(font: sans, weight: 600, fill: colour, title))
    set par(justify: false) // inline commands would leave wide gaps
    text(size: 0.95em, body)
  }
  block(
    width: 100%, inset: (x: 10pt, y: 9pt), fill: colour.lighten(94%), stroke: (left: 2pt + colour),
    breakable: measure(content, width: room.width).height > 60mm, content,
  )
})

#let caption(kind, number, body) = {
  set text(font: sans, size: 0.88em)
  set par(justify: false, leading: 0.55em)
  [#text(weight: 600, fill: accent)[#kind #number]#h(0.6em)#body]
}

#let plot(number, svg, alt, width, body) = block(width: 100%, breakable: false, spacing: 1.5em, {
  set align(left)
  align(center, layout(room => {
    let picture = image.with(bytes(svg), format: "svg", alt: alt)
    let natural = measure(picture(width: room.width * width))
    if natural.height > 205mm { picture(height: 205mm) } else { picture(width: width) }
  }))
  block(above: 0.6em, caption("Figure", number, body))
})

#let panel(columns) = layout(room => {
  let cell(column, row) = if column.numeric { box(column.cells.at(row)) } else { column.cells.at(row) }
  let n = columns.len()
  let is-prose = columns.all(column => not column.numeric)
  let spaced(extra, last: auto) = table(
    columns: (auto,) * (n - 1) + (last,),
    inset: (x, _) => (
      y: if is-prose { 4.6pt } else { 3.6pt }, left: if x == 0 { 2pt } else { 5pt + extra }, right: if x == n - 1 { 2pt } else { 5pt },
    ),
    align: (x, y) => (if columns.at(x).numeric { right } else { left }) + (if y == 0 { bottom } else { top }),
    stroke: (_, y) => (top: if y == 0 { 0.8pt + ink } else if is-prose and y > 1 { 0.3pt + rule }),
    table.header(..columns.map(column => column.header), table.hline()),
    ..range(columns.first().cells.len()).map(row => columns.map(column => cell(column, row))).flatten(),
  )
  // Spread to the width of the page, unless the eye could then not follow a row.
  let slack = (room.width - measure(spaced(0pt)).width - 0.1pt) / calc.max(n - 1, 1)
  let last = if is-prose and slack > 42pt { 1fr } else { auto }
  spaced(calc.max(0pt, calc.min(slack, 42pt)), last: last)
})

#let data-table(number, body, panels, note: none, breakable: false) = block(
  width: 100%, breakable: breakable, spacing: 1.5em,
  {
    block(sticky: true, below: 0.7em, caption("Table", number, body))
    for columns in panels { block(spacing: 0.7em, panel(columns)) }
    if note != none {
      block(above: 0.6em, par(justify: false, leading: 0.5em, text(font: sans, size: 0.8em, fill: muted, note)))
    }
  },
)

#let card(landscape: false, body) = {
  set page(flipped: landscape, margin: (x: 13mm, top: 13mm, bottom: 15mm), header: none)
  set text(size: 9pt)
  set par(leading: 0.6em, spacing: 0.85em, justify: false)
  show math.frac: set text(top-edge: "bounds", bottom-edge: "bounds")
  show heading: it => block(above: 10pt, below: 8pt, sticky: true, text(
    size: (16pt, 11pt, 9.5pt, 9pt).at(it.level - 1),
    if it.numbering != none { text(fill: accent, (it.numbering)()) + h(0.6em) } + it.body,
  ))
  body
}
