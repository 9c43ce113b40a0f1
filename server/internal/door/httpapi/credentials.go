package httpapi

import (
	"encoding/json"
	"net/http"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/headcount/headcount/server/internal/access"
	"github.com/headcount/headcount/server/internal/access/apitoken"
	"github.com/headcount/headcount/server/internal/access/userjwt"
)

const maxGraceSeconds = 30 * 24 * 60 * 60

// addCredentialRoutes adds the routes for API tokens and for sites' secrets.
func (a *API) addCredentialRoutes(e *echo.Echo) {
	e.GET("/v1/tokens", a.forAdmin(a.listTokens))
	e.POST("/v1/tokens", a.forAdmin(a.createToken))
	e.DELETE("/v1/tokens/:id", a.forAdmin(a.revokeToken))
	e.GET("/v1/sites/:site/secret", a.forAdmin(a.getSecret))
	e.POST("/v1/sites/:site/secret", a.forAdmin(a.rotateSecret))
	if a.Demo {
		e.POST("/demo/sign-in", a.demoSignIn)
	}
}

func (a *API) forAdmin(handle func(*call) error) echo.HandlerFunc {
	return a.identified(func(c *call) error {
		if err := a.Gate.MayAdminister(c.caller); err != nil {
			return err
		}
		return handle(c)
	})
}

func (a *API) listTokens(c *call) error {
	all, err := a.Gate.ListTokens(c.ctx, c.caller)
	if err != nil {
		return err
	}
	return c.answer(echo.Map{"tokens": all})
}

func (a *API) createToken(c *call) error {
	var scope apitoken.Scope
	if err := c.decode(&scope); err != nil {
		return err
	}
	token, text, err := a.Gate.CreateToken(c.ctx, c.caller, scope)
	if err != nil {
		return err
	}
	c.query.warnOfWildcards(scope.Prefixes...)
	return c.answer(struct {
		apitoken.Token
		Text string `json:"token"`
	}{token, text})
}

func (a *API) revokeToken(c *call) error {
	if err := a.Gate.RevokeToken(c.ctx, c.caller, c.Param("id")); err != nil {
		return err
	}
	return c.answer(echo.Map{"existed": true})
}

func (a *API) getSecret(c *call) error {
	site, err := a.Sites.Get(c.ctx, c.Param("site"))
	if err != nil {
		return err
	}
	secret, err := a.Gate.Secret(c.ctx, c.caller, site)
	if err != nil {
		return err
	}
	return c.answer(secret)
}

func (a *API) rotateSecret(c *call) error {
	site, err := a.Sites.Get(c.ctx, c.Param("site"))
	if err != nil {
		return err
	}
	var body struct {
		Grace json.RawMessage `json:"grace_seconds"`
	}
	if c.Request().ContentLength != 0 {
		if err := c.decode(&body); err != nil {
			return err
		}
	}
	// By default, every JWT that has been signed stays valid until it expires.
	grace := int64(userjwt.MaxLifetime / time.Second)
	if body.Grace != nil {
		if grace, err = wholeNumber("grace_seconds", string(body.Grace), 0, maxGraceSeconds); err != nil {
			return err
		}
	}
	secret, err := a.Gate.RotateSecret(c.ctx, c.caller, site, time.Duration(grace)*time.Second)
	if err != nil {
		return err
	}
	return c.answer(secret)
}

func (a *API) demoSignIn(c echo.Context) error {
	var body struct {
		User any `json:"user"`
	}
	if err := (&call{Context: c, caller: access.Unidentified()}).decode(&body); err != nil {
		return err
	}
	user, _ := body.User.(string)
	if number, ok := body.User.(json.Number); ok {
		user = number.String()
	}
	token, site, err := a.Gate.SignInToDemo(c.Request().Context(), user)
	if err != nil {
		return err
	}
	return c.JSON(http.StatusOK, echo.Map{"token": token, "max_offset": site.PrefixOf("demo:bits:").MaxOffset})
}
