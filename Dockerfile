# docker build -t stentor .
# docker run -p 8000:8000 -v stentor:/var/lib/stentor -e STENTOR_ADMIN_KEYS=A_SECRET_OF_YOUR_OWN stentor

FROM python:3.11-slim AS build
RUN pip install --no-cache-dir uv
WORKDIR /src
COPY . .
ENV UV_PROJECT_ENVIRONMENT=/opt/stentor UV_COMPILE_BYTECODE=1 UV_LINK_MODE=copy
RUN uv sync --frozen --no-default-groups --no-editable --extra postgres
RUN /opt/stentor/bin/stentor fetch --to /opt/pretrained && chmod -R a+rX /opt/pretrained

FROM python:3.11-slim
COPY --from=build /opt/stentor /opt/stentor
COPY --from=build /opt/pretrained /opt/pretrained
RUN install -d -o 10001 -g 10001 -m 700 /var/lib/stentor /var/cache/stentor
USER 10001:10001
ENV PATH=/opt/stentor/bin:$PATH STENTOR_HOST=0.0.0.0 STENTOR_DATA=/var/lib/stentor NUMBA_CACHE_DIR=/var/cache/stentor
# The container then needs no network.
ENV STENTOR_PRETRAINED=/opt/pretrained
# Compiles the kernels now. On another kind of processor, the first start compiles them again.
RUN python -c "from stentor import engine, models; engine.warm_up(models.load('en'))"
VOLUME /var/lib/stentor
EXPOSE 8000
HEALTHCHECK --start-period=2m CMD python -c "import os, http.client as h; c = h.HTTPConnection('127.0.0.1', int(os.getenv('STENTOR_PORT', 8000))); c.request('GET', '/readyz'); exit(c.getresponse().status != 200)"
ENTRYPOINT ["stentor"]
CMD ["serve"]
