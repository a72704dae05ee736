// Shows the row nearest to the pointer. Users' text is read from attributes and written as text, never as markup.
{
  const map = document.getElementById("map");
  const pointed = document.getElementById("pointed");
  const circles = [...map.querySelectorAll("circle")];

  const show = (event) => {
    const place = new DOMPoint(event.clientX, event.clientY).matrixTransform(map.getScreenCTM().inverse());
    const distance = (circle) => Math.hypot(circle.cx.baseVal.value - place.x, circle.cy.baseVal.value - place.y);
    const nearest = circles.reduce((best, circle) => (distance(circle) < distance(best) ? circle : best));
    pointed.hidden = distance(nearest) > 20;
    pointed.querySelector("strong").textContent = nearest.dataset.name;
    pointed.querySelector(".verdict").textContent = nearest.dataset.verdict;
    pointed.querySelector(".picture")?.style.setProperty("background-position", nearest.dataset.tile);
    const box = map.getBoundingClientRect();
    pointed.style.left = `${Math.min(event.clientX - box.left + 14, box.width - pointed.offsetWidth)}px`;
    pointed.style.top = `${event.clientY - box.top + 14}px`;
  };
  map.addEventListener("pointermove", show);
  map.addEventListener("pointerdown", show);
  map.addEventListener("mouseleave", () => (pointed.hidden = true));
}
