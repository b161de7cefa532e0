"""Serves the framework that its argument names on loopback, under load from a client of its own."""

import asyncio
import gc
import logging
import os
import socket
import subprocess
import sys
import threading
import time

from work import counted, cpu, kept, report, stepped, work

ROUNDS = 10
CLIENT = """
import http.client, sys, threading
def load(request):
    for _ in range(int(sys.argv[2])):
        connection = http.client.HTTPConnection("127.0.0.1", int(sys.argv[1]))
        connection.request(*request.split())
        response = connection.getresponse()
        response.read()
        if response.status >= 500:
            print(request, response.status)
for request in sys.argv[3:]:
    threading.Thread(target=load, args=[request]).start()
"""
CATALOG = [{"id": i, "name": f"n{i}", "sizes": [1, 2, 3]} for i in range(800)]
listener = socket.create_server(("127.0.0.1", 0))


def with_uvicorn(app):
    import anyio._backends._asyncio  # noqa: F401  Or else the first request pays for it.
    import uvicorn

    server = uvicorn.Server(uvicorn.Config(app, log_level="error", lifespan="off"))
    return lambda: server.run([listener])


def with_threads(app):
    from werkzeug.serving import make_server

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    return make_server("127.0.0.1", 0, app, threaded=True, fd=listener.fileno()).serve_forever


def fastapi():
    from fastapi import APIRouter, Depends, FastAPI
    from fastapi.responses import StreamingResponse

    app, users, mounted = FastAPI(), APIRouter(), FastAPI()

    @app.get("/catalog")
    async def catalog():
        return CATALOG

    @app.get("/report", dependencies=[Depends(lambda: work("GET /report", 0.01))])
    def in_pool():
        work("GET /report", 0.01)

    @app.get("/upstream")
    async def upstream():
        await asyncio.sleep(0.05)

    @app.get("/stream")
    async def stream():
        return StreamingResponse(str(work("GET /stream", 0.01)) for _ in range(2))

    @users.get("/{id}")
    async def read(id: str):
        work("GET /users/{id}", 0.02)

    @users.delete("/{id}")
    async def delete(id: str):
        await asyncio.get_running_loop().run_in_executor(None, work, "DELETE /users/{id}", 0.02)

    @mounted.post("/upload")
    async def upload():
        kept.append(b"x" * (2 << 20))
        work("POST /v2/upload", 0.02)

    async def timed(scope, receive, send):
        answer = app(scope, receive, send)
        await (stepped("GET /catalog", answer) if scope["path"] == "/catalog" else answer)

    app.include_router(users, prefix="/users")
    app.mount("/v2", mounted)
    requests = ["GET /catalog", "GET /report", "GET /upstream", "GET /stream", "POST /v2/upload"]
    return with_uvicorn(timed), [*requests, "GET /users/s3cret", "DELETE /users/s3cret"]


def starlette():
    from starlette.applications import Starlette
    from starlette.middleware import Middleware
    from starlette.middleware.base import BaseHTTPMiddleware
    from starlette.responses import Response
    from starlette.routing import Route

    async def in_another_task(request, call_next):
        return await call_next(request)

    async def item(request):
        return Response(work("GET /items/{id}", 0.02))

    routes = [
        Route("/items/{id}", item),
        Route("/sync", lambda request: Response(work("GET /sync", 0.03))),
    ]
    middleware = [Middleware(BaseHTTPMiddleware, dispatch=in_another_task)]
    app = Starlette(routes=routes, middleware=middleware)
    return with_uvicorn(app), ["GET /items/s3cret", "GET /sync", "GET /s3cret"]


def django_middleware(get_response):
    def around(request):
        # A path that has not been routed before cannot be tied on its way in.
        if request.path == "/" and "GET /" in cpu:
            work("GET /", 0.01)
        response = get_response(request)
        if request.path == "/":
            work("GET /", 0.01)
        return response

    return around


def django_settings(middleware):
    from django.conf import settings
    from django.http import HttpResponse
    from django.urls import include, path

    global urlpatterns
    orders = [path("<id>/", lambda request, id: HttpResponse(work("GET /orders/<id>/", 0.03)))]
    urlpatterns = [
        path("", lambda request: HttpResponse(work("GET /", 0.01))),
        path("orders/", include(orders)),
    ]
    settings.configure(ROOT_URLCONF=__name__, ALLOWED_HOSTS=["*"], MIDDLEWARE=middleware)
    return ["GET /", "GET /orders/s3cret/"]


def django():
    from django.core.wsgi import get_wsgi_application

    requests = django_settings(["__main__.django_middleware"])
    return with_threads(get_wsgi_application()), requests


def django_asgi():
    from django.core.asgi import get_asgi_application

    requests = django_settings([])
    return with_uvicorn(get_asgi_application()), requests


def flask():
    from flask import Blueprint, Flask

    app, api = Flask(__name__), Blueprint("api", __name__)
    app.add_url_rule("/rows", "rows", lambda: {"rows": CATALOG * 25})
    app.add_url_rule("/nap", "nap", lambda: str(time.sleep(0.05)), methods=["GET", "S3CRET"])
    api.add_url_rule("/<name>", "name", lambda name: str(work("GET /api/<name>", 0.02)))
    app.register_blueprint(api, url_prefix="/api")

    def timed(environ, start_response):
        if environ["PATH_INFO"] != "/rows":
            return app(environ, start_response)
        with counted("GET /rows"):
            return app(environ, start_response)

    return with_threads(timed), ["GET /rows", "GET /nap", "GET /api/s3cret", "S3CRET /nap"]


def aiohttp():
    from aiohttp import web

    async def plain(request):
        work("GET /plain", 0.02)
        return web.Response()

    async def in_pool(request):
        await asyncio.get_running_loop().run_in_executor(None, work, "PUT /files/{name}", 0.03)
        return web.Response()

    app = web.Application()
    app.add_routes([web.get("/plain", plain), web.put("/files/{name}", in_pool)])
    requests = ["GET /plain", "PUT /files/s3cret"]
    return lambda: web.run_app(app, sock=listener, print=None), requests


def load(requests):
    port = listener.getsockname()[1]
    command = [sys.executable, "-S", "-c", CLIENT, str(port), str(ROUNDS), *requests]
    faults = subprocess.check_output(command, stderr=subprocess.STDOUT, text=True)
    report()
    sys.stderr.write(faults)
    os._exit(bool(faults))


serve, requests = globals()[sys.argv[1]]()
gc.freeze()  # a full collection would fall to a request that has not counted it
if "--wait" in sys.argv:
    print("ready", flush=True)
    input()
threading.Thread(target=load, args=[requests]).start()
serve()
