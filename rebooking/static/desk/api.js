// Starts Swagger UI on the API reference page.
const domNode = document.getElementById("swagger-ui");
SwaggerUIBundle({
  ...JSON.parse(domNode.dataset.settings),
  url: domNode.dataset.url,
  domNode,
  onComplete() {
    // The Webhooks page links here, and Swagger UI gives that section no anchor.
    if (location.hash === "#webhooks") document.querySelector(".webhooks").scrollIntoView();
  },
});
